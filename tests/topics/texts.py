"""Short texts on known subjects, and the small encoder that the tests score them with."""

from emodels_pipeline.config.settings import MULTILINGUAL_ENCODER

ENCODER = MULTILINGUAL_ENCODER

CRICKET = "The batsman hit a century and the bowler took five wickets in the test match at the cricket ground."
MORE_CRICKET = "India won the cricket world cup final after the captain hit a six in the last over of the innings."
SOUP = "Chop the onions, fry them in butter, add the lentils and let the soup simmer for half an hour."
TAXES = "The finance minister said that income tax will rise next year to pay off the national debt."
HINDI_CRICKET = "भारतीय क्रिकेट टीम ने टेस्ट मैच जीता और कप्तान ने शानदार शतक बनाया।"
HINDI_SOUP = "प्याज को काटकर घी में भूनें, फिर दाल डालकर आधे घंटे तक पकाएँ।"
GERMAN_SOUP = "Die Zwiebeln schneiden, in Butter anbraten und die Suppe eine halbe Stunde kochen lassen."


def html(*paragraphs, links=()):
    anchors = "".join(f'<li><a href="{url}">{text}</a></li>' for url, text in dict(links).items())
    return (
        f"<html><body><nav><ul>{anchors}</ul></nav><article><p>{'</p><p>'.join(paragraphs)}</p></article></body></html>"
    )
