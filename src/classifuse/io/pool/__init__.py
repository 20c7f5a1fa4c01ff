"""From tables of saved predictions to aligned rows.

`sources` names the members. `layout` and `families` find their columns. `feeds` reads each table
once, after which `kinds`, `classes` and `alignment` know enough to settle what the scores are,
which class each belongs to and how rows pair up. `join` pairs them by id, with `spill`
for what does not fit in memory. `pool` puts these steps together.
"""
