"""Forecasts of fishing effort, one to seven days ahead."""
