"""Stop words, and the lists of other words that make poor topic labels."""

from functools import cache

from indexer.analysis.languages import SNOWBALL_STEMMERS

_ENGLISH_STOP_WORDS = """
a about above across after again against all almost along already also although always am among an and
another any anyone anything are aren't around as at be because been before being below between both but
by can can't cannot could couldn't did didn't do does doesn't doing don't down during each either else
etc even ever every for from further had hadn't has hasn't have haven't having he hence her here hers
herself him himself his how however i i'd i'll i'm i've if in into is isn't it its itself just may me
might more most much must my myself neither no nor not of off often on once only onto or other others
otherwise our ours ourselves out over own per rather same shall she should shouldn't since so some such
than that the their theirs them themselves then there therefore these they they're they've this those
though through thus to too toward towards under unless until up upon us very via was wasn't we we'll
we're we've were weren't what whatever when whenever where whereas whether which while who whom whose
why will with within without won't would wouldn't yet you you'd you'll you're you've your yours yourself
"""

# Common function words that Whoosh's lists lack.
_EXTRA_STOP_WORDS = {
    "de": "warum dass daher darf dürfen beim sowie wurde wurden worden müssen sollen sollten sein seit mehr",
    "es": "cada así puede pueden ser sido tras según aquí hacia",
    "fr": "les ils elles cet cette ceci cela celui celle ceux leurs dont où donc ni car si sans sous chez entre "
    "vers plus très tout tous toute toutes aussi comme être avoir peut peuvent quand alors ainsi lors chaque",
    "it": "essere stato stata può possono ogni dopo senza così oppure quindi",
    "nl": "we jij jullie onze kunt wel elke tussen welke moeten",
    "pt": "é são ser ter pode podem cada sobre após onde porque",
    "ru": "это эта также которые который которая которое этих своих является могут",
}

# These are useful query terms, but a label that starts or ends with one reads as a sentence fragment.
WEAK_LABEL_WORDS = frozenset(
    """
    able actually add added adds ago allow allowed allows ask asked available away back based become
    becomes best better bring brings call called calls came certain click com come comes containing
    contains corresponding currently defined depending describe described describes different directly
    done due e.g eight enough especially example examples except far few find finds first five following
    follows found four gave generally get gets getting give given gives go goes going gone got here hold
    holds htm html http https include included includes including instead just keep keeps know known
    last later least less let like likely look looking looks made make makes making many means meant
    near need needed needs never next nine none normally note nothing now offer offers one ones org
    particular please possible previous provide provided provides providing put quite really related
    require required requires respectively returned said say says see seem seems seen seven several show
    shown shows simply six someone something sometimes soon specific specified specifies specify still
    sure take taken takes tell ten thing things three today together took try twice two typically use
    used useful uses using usually various vs want wants way ways welcome well went www yes
    """.split()
)
# Words that describe a page or a site itself, whatever its subject.
PAGE_META_WORDS = frozenset(
    """
    appendix chapter contents details documentation encyclopedia features free full great home homepage index info
    information introduction item part latest link links list new news official online overview page pages read
    resources search section site sites top view web website wikipedia
    """.split()
)
# Words that, on their own, could be the heading of a section on any subject.
GENERIC_LABEL_WORDS = frozenset(
    """
    application argument basics case change class code command common compatibility concept configuration content
    data default definition description discussion error field file form function general group guide interface
    item key level method mode module name notes number object operation option order other output parameter part
    process program reference release remarks result return set setting state status structure summary support
    synopsis system term test text time topic tutorial type usage user value variable version work
    access additional advanced amount appropriate basic current database display entire existing false feature following
    important caution example flag input limit message note statement syntax tip utility warning
    improved main multiple new original own same simple single specific standard true underlying whole
    """.split()
)
# The stop words that may occur inside an English label, as in "Island of Java".
LABEL_CONNECTOR_WORDS = frozenset("of and for the in on to".split())
DETERMINERS = frozenset("the a an of its their your our each this these".split())
# Chinese function words, which separate phrases in text without spaces.
UNSPACED_PARTICLES = frozenset("的了是在和与或也都就而及这那你我他她它们吗呢把被从将很该其此之于有不个为对以可要会")
# The lists of stopwordsiso also contain content words, which are the longer ones.
_MAX_ISO_STOP_WORD_LENGTH = 5


@cache
def get_stop_words(language: str) -> frozenset[str]:
    """Return the unnormalized stop words of `language`, or the English ones if it has no stemmer of its own."""
    if SNOWBALL_STEMMERS.get(language) in (None, "english"):
        return frozenset(_ENGLISH_STOP_WORDS.split())
    from whoosh.lang.stopwords import stoplists

    if language in stoplists:
        return frozenset((*stoplists[language], *_EXTRA_STOP_WORDS.get(language, "").split()))
    from stopwordsiso import stopwords

    return frozenset(word for word in stopwords(language) if len(word) <= _MAX_ISO_STOP_WORD_LENGTH)
