"""Ready-made members: the bagged networks and the pools."""
