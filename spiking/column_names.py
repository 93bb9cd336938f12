"""What a column's name says that it holds."""

from __future__ import annotations

import re
from typing import Any, NamedTuple
from unicodedata import normalize


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


SUBJECTS = _any_of(
    "subject subj sbj animal participant patient person individual volunteer respondent signer speaker donor mouse rat "
    "monkey macaque marmoset chimp baboon ferret usubj ppt proband versuchsperson maus sujet souris sujeto paciente"
)
# Each of these also heads counts or categories in ordinary tables.
POSSIBLE_SUBJECTS = _any_of(
    "subjects animals participants patients mice rats monkeys sub pat pp pt vp indiv ind name user writer author "
    "observer listener talker rater worker student woman child kid infant baby pup cat dog rabbit pig gerbil hamster "
    "cow sheep goat horse bat bird finch owl pigeon chick fish zebrafish larva frog fly bee worm locust primate nhp "
    "rodent human"
)
SESSIONS = _any_of("session sess trial recording date sitzung")
SAMPLES = _any_of("sample case record specimen")
POSSIBLE_SESSIONS = _any_of(
    "sessions trials recordings run block visit experiment expt rec scan sweep repeat repetition rep file ses"
)
_NAMING = _any_of("id ids uid uuid guid identifier identity ident name nickname alias initials code tag label key hash")
_NUMBERING = _any_of("no nr num number nb idx index ix (?<=_)n (?<=_)i")
_QUALIFYING = _any_of(
    "id i(?=_) unique lab test study this current global original source recording session experiment imaging training "
    "ephys"
)
_IDENTIFIER = re.compile(
    rf"(?P<before>.+_)??(?:{_QUALIFYING}_?)*"
    rf"(?P<noun>{SUBJECTS}|{POSSIBLE_SUBJECTS}|{SESSIONS}|{SAMPLES}|{POSSIBLE_SESSIONS})"
    rf"(?P<mark>(?:_?(?:{_NAMING}|{_NUMBERING})){{0,3}})(?:_(?:in|within)_[a-z]+)?"
)
_MEASURE = re.compile(
    r"(n|num|no|nr|nb|number)_(?!\d+$).+|[xyzt]|sessions|trials|recordings|(.*_)?"
    + _any_of(
        "age count total sum mean median max min per duration time latency delay interval rt onset period day week "
        "month year yr season hour minute second weight mass height length width depth size area volume diameter "
        "distance dist position angle speed rate frequency freq dose concentration temperature temp pressure intensity "
        "amplitude level score rank grade value amount quantity price cost income percent pct spike lick error step "
        "feature ms sec hz mm cm um mv kg mg ml"
    )
    + r"s?(_?\d+)?(_.*)?"
)
_CATEGORY = re.compile(
    r"(.*_)?"
    + _any_of(
        "type kind category (?<=_)class (?<=_)group condition status outcome "
        "sex gender species strain genotype breed diet island"
    )
    + r"(_.*)?"
)


class Named(NamedTuple):
    """A name such as `mouse`, `SessionID` or `trial_no`, taken apart."""

    noun: str
    is_named: bool  # as by id, name or code
    is_numbered: bool  # as by no or index, which may also mean a count
    is_plain: bool = True  # unlike correct_trial_number and sample_n, which are more often counts

    def is_among(self, nouns: str) -> bool:
        return re.fullmatch(nouns, self.noun) is not None


def words_of(name: Any) -> str:
    """A name in lower case without accents, with _ between its words however they were set apart."""
    text = re.sub(r"[\u0300-\u036f]", "", normalize("NFKD", str(name)[:200]))
    # np.savetxt puts # before its header, but "# trials" is a count.
    text = re.sub(r"^#(?=\s*\w)(?!.*[^s]s$)", "", text).replace("#", " no ")
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)
    words = "_".join(re.findall(r"[^\W_]+", text.casefold()))
    # Merging two tables adds x, y or a digit to the names that both have.
    words = re.sub(r"(?<![^_])(id|name)_[xy\d]$", r"\1", words)
    return re.sub(rf"^({_NAMING})_of_(?:the_)?(.+)", r"\2_\1", words)


def what_is_identified(words: str) -> Named | None:
    """The animal, session or the like that `words` name. In `mouse_weight` and `n_trial` there is none."""
    match = _IDENTIFIER.fullmatch(words)
    if match is None:
        return None
    before, mark = match["before"], match["mark"]
    if match["noun"] == "name" != words:
        return None
    if before and (not mark or is_measure(words.removesuffix(mark))):
        return None
    is_named = re.search(_NAMING, mark) is not None or words.startswith("id")
    return Named(match["noun"], is_named, bool(mark) and not is_named, not before and mark != "_n")


def what_is_mentioned(words: str) -> Named | None:
    """The subject or session among other words, as in `focal_animal`. `mouse_weight` and `subject_sex` have none."""
    if is_measure(words) or is_category(words):
        return None
    mentions = filter(None, map(what_is_identified, reversed(words.split("_"))))
    return next((named for named in mentions if named.is_among(f"{SUBJECTS}|{SESSIONS}|ses")), None)


def is_category(words: str) -> bool:
    return _CATEGORY.fullmatch(words) is not None


def is_measure(words: str) -> bool:
    return _MEASURE.fullmatch(words) is not None
