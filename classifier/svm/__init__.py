"""The learners of ½Σ‖aₕ‖² + C·Σ(loss): the convergent Hebbian rule, and the exact optimizer."""
