"""What the operator pays for each model, by a million tokens."""

from django.core.exceptions import ImproperlyConfigured

from toolsnode_site.settings import environment

_HIGHEST_PRICE = 10**12


def _is_price(value: object) -> bool:
    if not isinstance(value, dict) or value.keys() != {"prompt", "completion"}:
        return False
    return all(type(each) in (int, float) and 0 <= each <= _HIGHEST_PRICE for each in value.values())


TOOLSNODE_MODEL_PRICES = environment.json_object("TOOLSNODE_MODEL_PRICES")
for _model, _price in TOOLSNODE_MODEL_PRICES.items():
    if not _is_price(_price):
        raise ImproperlyConfigured(
            f"TOOLSNODE_MODEL_PRICES has no usable price for '{_model}'. "
            'Write it as {"prompt": 2.5, "completion": 10}: the prices of a million tokens, from 0 up.'
        )
