"""What a result covers, which every result says."""

from typing import NamedTuple


class Scope(NamedTuple):
    gallery: int  # images, ignored ones included
    gallery_identities: int
    cameras: bool
    ignored: dict[str, int] | None  # how many, by what they are; None for a part of a result
    one_pool: bool = False

    def sentences(self, queries: int, identities: int, skipped: int, trials: int) -> str:
        gallery = _some(self.gallery, "images" if self.one_pool else "gallery images")
        gallery += f" of {_some(self.gallery_identities, 'identities')}"
        if trials:
            gallery = (
                f"one random image of each identity, in each of {_some(trials, 'trials')} on one pool of {gallery}"
            )
        elif self.one_pool:
            gallery = f"the rest of one pool of {gallery}"
        said = f"Scored {_some(queries, 'queries')} of {_some(identities, 'identities')} against {gallery}"
        said += f"; skipped {skipped:,} without a match." if skipped else "."
        if self.ignored is not None:
            ignored = ", ".join(_some(count, what) for what, count in self.ignored.items() if count) or "nothing"
            said += f" Ignored in the pool: {ignored}." if trials else f" Ignored: {ignored}."
        if not self.cameras:
            said += " No cameras were used, so matches from a query's own camera count."
        return said


def _some(count: int, things: str) -> str:
    if count == 1:
        things = things.replace("ies", "y").removesuffix("s")
    return f"{count:,} {things}"
