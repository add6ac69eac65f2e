"""How well text and dates are used, against plain codes and counts."""
