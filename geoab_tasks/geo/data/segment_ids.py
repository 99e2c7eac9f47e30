"""The negative segment ids of orders whose customer is in no published segment."""

NEW_CUSTOMERS = -1
GUESTS = -2
UNSEGMENTED = -3  # known to the segments DAG, which excluded them
