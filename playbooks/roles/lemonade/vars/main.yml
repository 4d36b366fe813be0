---
__lemonade_file: /opt/gemma3n-setup/downloads/{{ lemonade_download }}.deb
# Lemonade's own config.json overrides these. It would otherwise announce itself to the network.
__lemonade_defaults:
  flm: {prefer_system: true}
  broadcast: false
