load_from:
  - python_module:
      module_name: emodels_pipeline.assets.definitions
      location_name: emodels
