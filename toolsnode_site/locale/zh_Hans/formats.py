"""Django's formats for Chinese leave the digits of a large number ungrouped."""

THOUSAND_SEPARATOR = ","
NUMBER_GROUPING = 3
