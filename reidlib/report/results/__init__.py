"""What the notebooks recorded, and what follows from it: verdicts, the headline, and the claims."""
