"""The type `boolean`: `true` or `false`. Other words than these for yes and no are learned from labels."""

from emodels_pipeline.fields.type import FieldType

TRUE, FALSE = "true", "false"
_WORDS = {
    TRUE: "true yes ja oui sí si sì sim tak ano igen evet kyllä да так 是 はい あり ✓ ✔",
    FALSE: "false no nein non não nee nej nei nie ne nem hayır ei нет ні 否 いいえ なし ✗ ✘",
}
_VALUES = {word: value for value, words in _WORDS.items() for word in words.split()}

TYPE = FieldType("boolean", lambda text, url, locale: _VALUES.get(text.lower().rstrip(".")))
