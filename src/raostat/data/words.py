"""What the names of rows and columns suggest about them."""

import re


def _names(words: str, pattern: str = "") -> re.Pattern[str]:
    choices = "|".join(filter(None, [*words.split(), pattern]))
    return re.compile(rf"(?:{choices})[.:]?\Z", re.IGNORECASE)


# A first column that is named so is never a category, even with nothing else to go by.
INDEX = _names("index level_0 unnamed:.0 year sample", r"(?:.*[ _.])?id")
IDENTIFIER = _names(
    "id index idx key row rownames obs nr sample batch lot run plot site station subject patient "
    "participant respondent replicate rep trial year yr month week date cohort wave district "
    "precinct region county unit store specimen individual name label code group experiment "
    "zip fips jahr unnamed:.0 __index_level_._* #",
    r".*[ _.](?:id|no|nr|number|code)|(?-i:.*[a-z]I[dD])|(?:sample|site|batch|plot|patient)id",
)
# Identifiers where they count up, but also the names of categories: day and night, no and yes.
SERIAL = _names("day no time hour hr number period quarter")
METADATA = _names(
    "age lat latitude lon lng long longitude elevation altitude depth temp temperature weight "
    "height length rank area population dose duration effort weekday season workingday holiday",
    "(?-i:pH|[Pp]h)",  # but PH is a country, or the code of a species
)
# Lines that are named so may be the categories, and columns that are named so the samples.
FEATURE = _names(
    "species taxon taxa taxonomy genus seq sequence function pathway word term",
    r"#?(?:gene|transcript|otu|asv|feature)(?:[ _.]?(?:id|name|symbol))?|mutation ?type|"
    r"(?:z?otu|asv|ens[a-z]*[gt])[ _]?\d[\d.]*",
)
SAMPLE = _names("", r"(?:sample|site|plot|patient|subject|[sed]rr|gsm)[ _.-]?\d+")
REMARK = _names("notes? comments? remarks?")
CATEGORY = _names(
    "category categories class type kind outcome species taxon genotype phenotype allele colou?r "
    "answer response choice party word bin level face event"
)
COUNTED = _names(
    "counts? cnt n freq frequency abundance number observed tally votes quantity qty cases value "
    "reads anzahl"
)
SHARE = _names("prob probability proportion share fraction percent percentage pct % expected null")
# What value_counts and its like call their result, in pandas, polars, Arrow and dplyr.
TALLY = _names("counts? .*_count count_all proportion len size n freq frequency 0")
PARAMETER = re.compile(
    r"(mean|sd|std|var|variance|cov|mu|sigma|loc|location|scale|shape|rate|df)\Z"
)
TOTAL = _names(
    "totals? totale totaal totaux gesamt insgesamt summe mean average 合計 合计 итого",
    r"(?:grand|sub|row|column)[- _]?(?:total|sum)s?",
)
ANY_TOTAL = _names("", rf"{TOTAL.pattern}|(?:sub-?)?total[ _:(].*|.*[ _](?:sub-?)?total")
END_TOTAL = _names("all sum", TOTAL.pattern)  # at an end of a table, as pandas and R name theirs
PERHAPS_TOTAL = _names("sum all overall n count size tot somme suma Σ margin combined")
PROSE = re.compile(r"[#*†(`]|.*:(\s|$)|(\S+\s+){2}\S")
FOOTNOTE = re.compile(r"(#\s|\*+\s|(sources?|notes?|quelle)\s*:)", re.IGNORECASE)
DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}-\d\d\Z|\d\d? \w{3,9} \d{4}|\d\d?:\d\d")
ERROR = re.compile(r"#[A-Z/0_]+[!?]?\Z|###+|Err:\d+|[-+]?(?i:inf|infinity)\Z")
