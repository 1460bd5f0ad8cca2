"""What every report shares: the HTML page, the look of figures, and a safe output folder."""
