"""The hybrid: a sum of parts, whose settings and weights are chosen on hidden rows."""
