"""What is shown about model, tool and HTTP calls, and about the tokens that models use."""
