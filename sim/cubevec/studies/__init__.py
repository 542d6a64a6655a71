"""Work made of whole simulations."""
