from django.apps import apps


def test_each_model_knows_the_foreign_keys_that_point_to_it():
    """Without that, a deletion does not cascade. It fails for a model that is imported too late."""
    keys = [field for model in apps.get_models() for field in model._meta.fields if field.is_relation]
    assert [
        key for key in keys if key.remote_field not in key.related_model._meta.get_fields(include_hidden=True)
    ] == []
