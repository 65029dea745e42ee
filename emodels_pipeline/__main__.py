from emodels_pipeline.apps.cli import main

if __name__ == "__main__":
    main()
