"""Assets, their planning and their making. It knows no fish and no Dagster."""
