"""Countries, for the services that do not take an ISO code."""

# The code, the name in Tavily's list, and DuckDuckGo's region.
_TABLE = """
AR argentina ar-es, AT austria at-de, AU australia au-en, BE belgium be-nl, BR brazil br-pt, CA canada ca-en,
CH switzerland ch-de, CL chile cl-es, CN china cn-zh, CO colombia co-es, CZ czech republic cz-cs, DE germany de-de,
DK denmark dk-da, ES spain es-es, FI finland fi-fi, FR france fr-fr, GB united kingdom uk-en, GR greece gr-el,
HU hungary hu-hu, ID indonesia id-en, IE ireland ie-en, IL israel il-en, IN india in-en, IT italy it-it, JP japan jp-jp,
KR south korea kr-kr, MX mexico mx-es, MY malaysia my-en, NL netherlands nl-nl, NO norway no-no, NZ new zealand nz-en,
PH philippines ph-en, PK pakistan pk-en, PL poland pl-pl, PT portugal pt-pt, RO romania ro-ro, RU russia ru-ru,
SA saudi arabia xa-ar, SE sweden se-sv, SG singapore sg-en, TH thailand th-en, TR turkey tr-tr, TW taiwan tw-tzh,
UA ukraine ua-uk, US united states us-en, VN vietnam vn-en, ZA south africa za-en
"""
_ROWS = [row.split() for row in _TABLE.split(",")]

NAMES = {row[0]: " ".join(row[1:-1]) for row in _ROWS}
REGIONS = {row[0]: row[-1] for row in _ROWS}
