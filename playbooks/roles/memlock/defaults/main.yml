---
memlock_limit: unlimited
memlock_users: []
