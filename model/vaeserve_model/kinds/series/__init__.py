"""Time series: tables whose rows are each judged with the steps before them."""
