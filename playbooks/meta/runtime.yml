---
requires_ansible: ">=2.19.0,<2.23"
plugin_routing:
  # A module that is not listed works too, only more slowly. Each has ARGUMENTS and work.
  modules:
    apt_source: {action_plugin: gemma3n.setup.in_place}
    boot_trial: {action_plugin: gemma3n.setup.in_place}
    files: {action_plugin: gemma3n.setup.in_place}
    memberships: {action_plugin: gemma3n.setup.in_place}
    mend_apt_sources: {action_plugin: gemma3n.setup.in_place}
    own_folder: {action_plugin: gemma3n.setup.in_place}
    package_lock: {action_plugin: gemma3n.setup.in_place}
    packages: {action_plugin: gemma3n.setup.in_place}
    power: {action_plugin: gemma3n.setup.in_place}
    preflight: {action_plugin: gemma3n.setup.in_place}
    records: {action_plugin: gemma3n.setup.in_place}
    service: {action_plugin: gemma3n.setup.in_place}
    timer: {action_plugin: gemma3n.setup.in_place}
    users_folder: {action_plugin: gemma3n.setup.in_place}
