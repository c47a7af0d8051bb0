"""The solvers of one ALS half-step. `problem` states what all of them solve."""
