"""The usual names of columns."""

import re
from collections.abc import Mapping, Sequence

from alswr.errors import InputError

_USERS = (
    "user customer visitor reviewer member client shopper listener reader account person buyer "
    "viewer subscriber"
)
_ITEMS = (
    "item movie product film book artist song track article anime game business recipe video app "
    "venue location poi content news post album joke beer"
)


def _ids(nouns: str) -> str:
    endings = ("id", "ids", "idx", "index", "no", "number", "key", "code")
    return " ".join(noun + ending for noun in nouns.split() for ending in endings)


# Where several columns fit a role, the earlier line wins.
_NAMES = {
    "user": [
        _ids("user") + " uid",
        "user users",
        _ids(_USERS) + " custid",
        _USERS + " username customername reviewername",
        _ids("session basket order playlist transaction") + " session basket",
    ],
    "item": [
        _ids("item") + " iid",
        "item items",
        _ids(_ITEMS) + " asin isbn sku skuid stockcode",
        _ITEMS + " itemname productname movietitle artistname parentasin",
    ],
    "value": [
        "rating ratings",
        "value score stars overall preference pref bookrating userrating rate reviewscore",
        "weight count counts plays playcount listencount quantity qty strength confidence clicks",
    ],
    "time": [
        "timestamp ts unixtime unixreviewtime epoch timestampms",
        "time datetime eventtime createdat ratedat updatedat invoicedate",
        "date dt eventdate ratingdate reviewdate reviewtime orderdate purchasedate",
    ],
    "action": [
        "action actiontype actionname event eventtype eventname behavior behaviortype behaviour "
        "behaviourtype interactiontype activity activitytype"
    ],
    "other": [
        "id docid documentid doc document title name text body description genre genres category "
        "tag tags year month day hour age type reason note comment price stock rank priority "
        "position page"
    ],
}
_DEEDS = "click clicked viewed watched played like liked bought purchase purchased"
_RATINGS = "rating ratings stars overall bookrating userrating reviewscore"
_COUNTS = (
    "count counts plays playcount listencount listens quantity qty units clicks views visits "
    "purchases orders amount duration seconds minutes hours playtime watchtime dwell revenue "
    "sales spend " + _DEEDS
)
_ACTIONS = (
    "view viewed pageview pv click clicked cart addtocart removefromcart buy bought purchase "
    "purchased transaction checkout fav favorite wishlist like dislike play skip return refund "
    "returned refunded cancelled canceled delivered order ordered impression share download "
    "search detail add remove thumbsup thumbsdown upvote downvote positive negative"
)
_KEYS = ("id", "docid", "documentid", "key")
RATING_NAMES, COUNT_NAMES, DEED_NAMES, ACTION_WORDS = (
    frozenset(words.split()) for words in (_RATINGS, _COUNTS, _DEEDS, _ACTIONS)
)
_TIERS = {role: [frozenset(line.split()) for line in lines] for role, lines in _NAMES.items()}


def plain(name: str) -> str:
    """A name without case, spacing, or the type that RecBole puts after a colon."""
    return re.sub(r"[\W_]+", "", re.sub(r":(token|float)$", "", name)).casefold()


def role_of(name: str) -> str | None:
    key = plain(name)
    return next((role for role, tiers in _TIERS.items() if any(key in t for t in tiers)), None)


def named_for(role: str, columns: Sequence[str]) -> list[str]:
    """The columns whose names fit a role best. Failing all, blocked_item is an item's too."""
    tiers = _TIERS[role]
    fits = [[column for column in columns if plain(column) in tier] for tier in tiers]
    if role in ("user", "item"):
        ends = {role, f"{role}id"}
        fits.append([c for c in columns if ends & {plain(end) for end in _endings(c)}])
    return next(filter(None, fits), [])


def usual_key(role: str, columns: Sequence[str]) -> str:
    """The column that says which user or item each row is about, going by names and order."""
    fitting = named_for(role, columns)
    marked = [column for column in fitting if is_id_name(column)]
    own = [column for column in columns if plain(column) in _KEYS]
    early = [column for column in columns[:2] if is_id_name(column) and not role_of(column)]
    return (marked or own or fitting or early or columns)[0]


def may_be_key(role: str, name: str) -> bool:
    """Whether it is the name of that role, or of an id that is not of another role."""
    named = role_of(name)
    return named == role or plain(name) in _KEYS or (named is None and is_id_name(name))


def graph_columns(columns: Sequence[str]) -> dict[str, str]:
    """The roles in a table such as `similar` writes, whose `id` numbers no rows. Else empty."""
    names = {plain(column): column for column in columns}
    usual = {"user": "id", "item": "neighbor", "value": "score"}
    is_graph = {"id", "neighbor"} <= names.keys() and not {"user", "item"} <= {*map(role_of, names)}
    return {role: names[name] for role, name in usual.items() if is_graph and name in names}


def _endings(name: str) -> list[str]:
    return [name[word.start() :] for word in re.finditer(r"[_ .-]|(?<=[a-z])[A-Z]", name)]


def is_id_name(name: str) -> bool:
    return plain(name).endswith("id")


def described(columns: Mapping[str, str]) -> str:
    """Each role's column, for the log."""
    return ", ".join(f"{role} = {'column ' * c.isdecimal()}{c}" for role, c in columns.items())


def is_index(name: str) -> bool:
    """Whether pandas or R would give a frame's row labels this name."""
    return name in ("", "Unnamed: 0", "__index_level_0__")


def by_position(count: int) -> list[str]:
    """The names of columns that have none."""
    return [str(position) for position in range(count)]


def find_column(columns: Sequence[str], wanted: str | int, option: str) -> str:
    """The column that an option names, in any letter case, or gives by its position from 0."""
    text = str(wanted)
    if isinstance(wanted, str):
        similar = [column for column in columns if plain(column) == plain(text)]
        if text in columns or len(similar) == 1:
            return text if text in columns else similar[0]
    if text.isdecimal() and int(text) < len(columns):
        return columns[int(text)]
    listed = ", ".join(columns[:20]) + (", ..." if len(columns) > 20 else "")
    raise InputError(
        f"{option} {wanted}: there is no such column; the columns are {listed}", verbatim=columns
    )
