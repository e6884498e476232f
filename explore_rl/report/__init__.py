"""Run and evaluation folders in; tables and one HTML file out."""
