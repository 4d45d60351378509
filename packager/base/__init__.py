"""What every part needs: errors, questions, processes, locks and files."""
