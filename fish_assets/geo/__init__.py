"""Boxes, grids, coastlines and regridding. Longitude is wrapped here and nowhere else."""
