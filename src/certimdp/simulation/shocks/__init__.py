"""Problems whose rule is known, and whose shock is seen in a history or drawn."""
