"""SQL expressions that the archive's queries share, such as which tracks are shown."""

#: The ids of the tracks that the user has chosen to ignore.
IGNORED = "(SELECT track FROM ignored WHERE ended IS NULL)"
#: The ids of the videos whose files now hold another.
REPLACED = "(SELECT id FROM videos WHERE state = 'replaced')"
#: Conditions on a track: its video is not replaced, and for `SHOWN` it is also not ignored.
PRESENT = f"video NOT IN {REPLACED}"
SHOWN = f"{PRESENT} AND id NOT IN {IGNORED}"
HIDDEN = f"(video IN {REPLACED} OR id IN {IGNORED})"
#: A track's weight in seconds. One in a photo ends at 0, and counts as one second of video.
EXTENT = "iif(end, end - start, 1)"
#: A track's score as a portrait: highest for a chosen one, and then for a clear, confirmed one.
FITNESS = (
    "quality + is_confirmed * (1 + iif(is_confirmed, "
    "(SELECT ifnull(max(made), 0) FROM portraits WHERE track = id), 0))"
)
#: The lines that the user has given to somebody and not taken back, as `line` and `person`.
GIVEN_LINES = """(
    SELECT line, person FROM (
        SELECT line, person, max(made) AS made FROM speakers WHERE is_them GROUP BY line
    ) said WHERE NOT EXISTS (
        SELECT 1 FROM speakers WHERE line = said.line AND person = said.person AND made > said.made
    )
)"""
#: A condition on a row of `lines` and its track `own`: the user has said that it is not that face's
#: person, or has given it to anybody.
OVERRULED = f"""(lines.id IN (SELECT line FROM speakers) AND (
    lines.id IN (SELECT line FROM {GIVEN_LINES}) OR ifnull((
        SELECT NOT is_them FROM speakers WHERE line = lines.id AND person = own.person
        ORDER BY made DESC
    ), 0)
))"""
#: The words of a row of `lines`, as the user last corrected them or else as they were heard.
LINE_TEXT = "ifnull((SELECT text FROM wordings WHERE line = lines.id ORDER BY made DESC), text)"
