---
memlock_limit: unlimited
