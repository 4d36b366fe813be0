from gemma3n_setup.checks.secrets import without_secrets_in


def test_a_document_loses_its_credentials_and_keeps_its_shape():
    document = {"tokens": [3, 4], "mirrors": [{"uri": "https://me:hunter2@mirror"}]}
    expected = {"tokens": [3, 4], "mirrors": [{"uri": "https://REDACTED@mirror"}]}
    assert without_secrets_in(document) == expected
