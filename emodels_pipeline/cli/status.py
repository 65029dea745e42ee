def command() -> None:
    """Show sources, datasets, champions, wrappers and failing checks."""
    from emodels_pipeline.cli._tables import print_table
    from emodels_pipeline.config.environment import repository
    from emodels_pipeline.operations.status import status

    print(f"Repository: {repository()}")
    for table in status():
        print(f"\n{table.title}" if table.rows else f"\n{table.title}: none")
        if table.rows:
            print_table(table.columns, table.rows, cell_width=600)
