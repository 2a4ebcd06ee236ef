"""Ocean fields, from files to monthly means on cells. `grounds`, `habitat` and `effort` share them."""
