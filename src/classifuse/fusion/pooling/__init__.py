"""How `auto` and `log-linear` are fitted: a sample of rows, a log loss and Newton steps."""
