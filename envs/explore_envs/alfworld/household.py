"""Common knowledge about households: it furnishes generated rooms and guides the reference policies' search."""


def _kinds(words: str) -> tuple[str, ...]:
    return tuple(words.split())


_FOOD = _kinds("apple bread egg lettuce potato tomato")
_DISHES = _kinds("bowl cup mug plate")
_COOKWARE = _kinds("kettle pan pot")
_CUTLERY = _kinds("butterknife fork knife ladle spatula spoon")
_SHAKERS = _kinds("peppershaker saltshaker")
_BOTTLES = _kinds("glassbottle winebottle")
_POCKETABLE = _kinds("cellphone creditcard keychain")
_VALUABLES = _kinds("statue vase watch")
_STATIONERY = _kinds("book cd pen pencil")
_LEISURE = _kinds("laptop newspaper pillow remotecontrol")
_WASHING = _kinds("cloth dishsponge handtowel soapbar")
_TOILETRIES = _kinds("candle soapbottle spraybottle tissuebox toiletpaper")
_TABLEWARE = (*_FOOD, *_DISHES, *_COOKWARE, *_CUTLERY, *_SHAKERS, *_BOTTLES)
_CLUTTER = (*_POCKETABLE, *_VALUABLES, *_STATIONERY, "alarmclock", "box", "laptop", "remotecontrol", "tissuebox")

KINDS_WITH_TRAIT = {
    "openable": _kinds("cabinet drawer fridge microwave safe"),
    "cleanable": (*_DISHES, *_COOKWARE, *_CUTLERY, *_kinds("apple egg lettuce potato tomato cloth dishsponge soapbar")),
    "heatable": _kinds("apple bread egg potato tomato cup mug plate"),
    "coolable": (*_FOOD, *_DISHES, "pan", "pot", "winebottle"),
    "sliceable": _FOOD,
    "isreceptacleobject": (*_DISHES, "box", "pan", "pot"),
}

# Kind of receptacle -> the kinds of object that belong there.
BELONGS = {
    "armchair": (*_POCKETABLE, *_LEISURE, "book", "box"),
    "bathtubbasin": _WASHING,
    "bed": _kinds("baseballbat basketball book cellphone laptop pillow tennisracket"),
    "cabinet": (*_DISHES, *_COOKWARE, *_SHAKERS, *_BOTTLES, *_WASHING, *_TOILETRIES, "book", "box", "plunger", "vase"),
    "cart": (*_WASHING, *_TOILETRIES, "plunger"),
    "coffeemachine": ("mug",),
    "coffeetable": (*_POCKETABLE, *_VALUABLES, *_kinds("book box laptop newspaper pen pencil remotecontrol tissuebox")),
    "countertop": (*_TABLEWARE, *_WASHING, *_TOILETRIES, *_POCKETABLE, *_STATIONERY),
    "desk": (*_CLUTTER, "bowl", "mug"),
    "diningtable": (*_TABLEWARE, *_CLUTTER, "newspaper"),
    "drawer": (*_CUTLERY, *_SHAKERS, *_POCKETABLE, *_STATIONERY, *_WASHING, *_TOILETRIES, "remotecontrol", "watch"),
    "dresser": (*_CLUTTER, "bowl", "mug", "newspaper"),
    "fridge": (*_FOOD, *_DISHES, *_BOTTLES, "pan", "pot"),
    "garbagecan": (*_FOOD, *_WASHING, *_kinds("cd newspaper pen pencil soapbottle spraybottle tissuebox toiletpaper")),
    "handtowelholder": ("handtowel",),
    "microwave": (*_DISHES, *_kinds("apple bread egg potato tomato")),
    "ottoman": (*_POCKETABLE, *_LEISURE, "book", "box"),
    "safe": (*_POCKETABLE, *_VALUABLES, "cd"),
    "shelf": (*_DISHES, *_SHAKERS, *_BOTTLES, *_TOILETRIES, *_POCKETABLE, *_VALUABLES, *_STATIONERY, "alarmclock"),
    "sidetable": (*_CLUTTER, *_DISHES, *_TOILETRIES, "newspaper"),
    "sinkbasin": (*KINDS_WITH_TRAIT["cleanable"], "handtowel"),
    "sofa": (*_POCKETABLE, *_LEISURE, "book", "box"),
    "stoveburner": _COOKWARE,
    "toilet": (*_WASHING, *_TOILETRIES),
    "toiletpaperhanger": ("toiletpaper",),
    "towelholder": ("towel",),
}
LAMP_STANDS = _kinds("desk sidetable dresser coffeetable")
PORTABLE_KINDS = frozenset().union(*BELONGS.values())

# Room -> the furniture it always has, the furniture it may have (once for each copy), and its objects.
ROOMS = {
    "kitchen": (
        _kinds("countertop sinkbasin"),
        _kinds("fridge microwave garbagecan coffeemachine diningtable sidetable")
        + _kinds("countertop shelf stoveburner") * 2
        + _kinds("cabinet cabinet drawer") * 6,
        (*_TABLEWARE, "dishsponge", "soapbottle"),
    ),
    "bathroom": (
        _kinds("sinkbasin toilet"),
        _kinds("bathtubbasin cart countertop garbagecan sidetable sinkbasin toiletpaperhanger")
        + _kinds("handtowelholder towelholder shelf") * 2
        + _kinds("cabinet drawer") * 6,
        (*_WASHING, *_TOILETRIES, "plunger", "towel"),
    ),
    "bedroom": (
        _kinds("bed desk"),
        _kinds("armchair desk dresser garbagecan safe") + _kinds("sidetable cabinet") * 2 + _kinds("drawer shelf") * 8,
        (*_CLUTTER, *_kinds("baseballbat basketball bowl mug pillow tennisracket")),
    ),
    "living room": (
        _kinds("sofa sidetable"),
        _kinds("coffeetable diningtable dresser garbagecan ottoman safe")
        + _kinds("armchair sidetable") * 2
        + _kinds("cabinet drawer shelf") * 5,
        (*_CLUTTER, "newspaper", "pillow", "plate"),
    ),
}
