"""How `auto` and `log-linear` are fitted: a sample of rows, its log loss, and Newton steps."""
