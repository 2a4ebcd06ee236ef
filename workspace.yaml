# `dagster dev` serves the project named by FISH_ASSETS_PROJECT, or else the demo.
load_from:
  - python_module:
      module_name: fish_assets.definitions
      attribute: defs
      location_name: fish_assets
