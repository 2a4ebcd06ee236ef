"""The Dagster side: each declared asset as a Dagster asset, the runner, automation, the instance and the cluster."""
