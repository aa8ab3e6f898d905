"""JMESPath as callers write it: checked, evaluated within a budget, and set into text."""
