"""Which photo goes with which mask, by what their names and folders share.

Photos and masks mostly differ by a fixed part of the name, as `7_shot` and `7_mask` or `in0010`
and `gt0010` do. So the words that mark one side are taken away, and what is left is paired.
"""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from wdes_research.data.paths import MASK_SUFFIX, bare, part_of, role_of

SEPARATOR = re.compile(r"[\W_]+")
PIECE = re.compile(r"\d+|[A-Z][a-z]+|[A-Z]+(?![a-z])|[^\W\d_A-Z]+")
# A word is frequent if this share of the masks' or of the photos' names has it. The share is low
# because a scan may have eight channels, each with a word of its own.
FREQUENT = 1 / 8
NEARLY_ALL = 0.9
HARDLY_ANY = 0.1
MOST_VIEWS = 16  # at most this many folders may each hold a photo of the same image
MANY_FOLDERS = 32  # if more folders have a photo of one name, an index finds the likely ones
Words = tuple[str, ...]
Photos = tuple[Path, ...]


def pieces(text: str) -> Words:
    """The runs of letters and of digits, without regard to case or to leading zeros."""
    return tuple(piece.lower().lstrip("0") or "0" for piece in PIECE.findall(text))


def _numbered(words: Words) -> list[tuple[str, int]]:
    """Each word with the number of times that it came before, so that repeats are told apart.

    The second `image` in `image_1_image` is then a word that `image_1_mask` lacks.
    """
    return [(word, words[:place].count(word)) for place, word in enumerate(words)]


def _unmarked(ours: list[Words], theirs: list[Words], repeats_count: bool) -> list[Words]:
    """Our names without the words that many of them share, and that the other side lacks."""
    our_names = ours if repeats_count else set(ours)
    their_names = theirs if repeats_count else set(theirs)
    our_counts = Counter(word for name in our_names for word in _numbered(name))
    their_counts = Counter(word for name in their_names for word in _numbered(name))
    least = max(min(2, len(our_names)), FREQUENT * len(our_names))

    def is_mark(word: tuple[str, int]) -> bool:
        if our_counts[word] >= NEARLY_ALL * len(our_names):
            return their_counts[word] <= HARDLY_ANY * len(their_names)
        return our_counts[word] >= least and not their_counts[word] and not word[0].isdigit()

    marks = set(filter(is_mark, our_counts))
    return [tuple(word[0] for word in _numbered(name) if word not in marks) for name in ours]


def _words(name: str) -> Words:
    return tuple(filter(None, SEPARATOR.split(name)))


def _cores(
    mask_names: Sequence[str], photo_names: Sequence[str], repeats_count: bool
) -> tuple[list[Words], list[Words]]:
    """What is left of the masks' and of the photos' names, once each side's marks are gone."""
    masks = list(map(_words, mask_names))
    photos = list(map(_words, photo_names))
    # Whole words go first, so that the 1 of `manual1` is not taken for an image's number.
    mask_words = _unmarked(masks, photos, repeats_count)
    photo_words = _unmarked(photos, masks, repeats_count)
    masks = [pieces(" ".join(name)) for name in mask_words]
    photos = [pieces(" ".join(name)) for name in photo_words]
    return _unmarked(masks, photos, repeats_count), _unmarked(photos, masks, repeats_count)


class _Folders:
    """Settles, by the folders' own names, which of several photos of one name is a mask's."""

    def __init__(self, masks: Iterable[Path], photos: Iterable[Path]) -> None:
        of_masks = {mask.parent for mask in masks}
        of_photos = {photo.parent for photo in photos}
        steps = {folder: folder.absolute().parts for folder in of_masks | of_photos}
        root = len(os.path.commonprefix(list(steps.values())))
        self.parts = {folder: part_of(path[root:])[:3].lower() for folder, path in steps.items()}
        self.words = {folder: self._words_of(path[root:]) for folder, path in steps.items()}
        self.mask_words = set().union(*(self.words[folder] for folder in of_masks))
        self.holders = defaultdict(list)
        for folder in of_photos:
            for word in self.words[folder]:
                self.holders[word].append(folder)

    @staticmethod
    def _words_of(steps: Sequence[str]) -> set[object]:
        plain = [step for step in steps if not role_of((step,))[0]]
        neighbours = pairwise(plain)  # these tell 1/2/ from 2/1/
        words = {*pieces(" ".join(steps)), *((step,) for step in steps), *neighbours}
        return words | {part_of(steps)} - {""}

    def likeness(self, mask: Path, folder: Path) -> int:
        """How many words a mask's folder shares with a folder of photos."""
        return len(self.words[mask.parent] & self.words[folder])

    def are_other_parts(self, mask: Path, folder: Path) -> bool:
        """Whether one lies in `train/`, say, and the other in `test/`."""
        return len({self.parts[mask.parent], self.parts[folder]} - {""}) == 2

    def _likely(self, mask: Path, by_folder: dict[Path, list[Path]]) -> list[Path]:
        """The folders that share a rare word with the mask's. Trying all takes quadratic time."""
        if len(by_folder) <= MANY_FOLDERS:
            return list(by_folder)
        holders = [self.holders.get(word, ()) for word in self.words[mask.parent]]
        rare = {folder for some in holders if len(some) <= MANY_FOLDERS for folder in some}
        return sorted(folder for folder in rare if folder in by_folder) or list(by_folder)

    def choose(self, mask: Path, by_folder: dict[Path, list[Path]]) -> Photos:
        """The photos beside the mask, or else those in the folders that are most like its own."""
        if mask.parent in by_folder:
            return tuple(by_folder[mask.parent])
        likeness = {folder: self.likeness(mask, folder) for folder in self._likely(mask, by_folder)}
        most = max(likeness.values(), default=0)
        best = [folder for folder, shared in likeness.items() if shared == most]
        if len(best) > 1:
            # Views of one scene, as A/ and B/ are, differ by words that no mask's folder has.
            words = [self.words[folder] for folder in best]
            differences = set.union(*words) - set.intersection(*words)
            if len(best) > MOST_VIEWS or differences & self.mask_words:
                return ()
        return tuple(photo for folder in best for photo in by_folder[folder])


def _index(keys: Iterable[object], photos: Iterable[Path]) -> dict[object, dict[Path, list[Path]]]:
    """The photos by key, and then by folder."""
    index: dict[object, dict[Path, list[Path]]] = defaultdict(dict)
    for key, photo in zip(keys, photos, strict=True):
        index[key].setdefault(photo.parent, []).append(photo)
    return index


def _normalised(name: str) -> str:
    # macOS and Windows spell an accent in a file name differently.
    return unicodedata.normalize("NFC", name)


def _name_of(photo: Path) -> str:
    """A photo's name. In nnU-Net's `imagesTr` the number of the channel is dropped."""
    name = _normalised(bare(photo.name))
    return re.sub(r"_\d{4}$", "", name) if photo.parts[-2:-1] == ("imagesTr",) else name


def has_same_name(name: str, photo: Path) -> bool:
    """Whether a photo has the name of a mask, so that pairing them takes no guess."""
    return _name_of(photo) in (_normalised(name), MASK_SUFFIX.sub("", _normalised(name)))


def _by_cores(
    masks: list[Path], names: list[str], photos: list[Path], folders: _Folders, repeats_count: bool
) -> list[Photos]:
    mask_cores, photo_cores = _cores(names, list(map(_name_of, photos)), repeats_count)
    index = _index(photo_cores, photos)
    paired = []
    for mask, core in zip(masks, mask_cores, strict=True):
        chosen = folders.choose(mask, index.get(core, {}))
        chosen = tuple(photo for photo in chosen if not folders.are_other_parts(mask, photo.parent))
        # Of `7` and `7_overlay` the first is the photo. `7_t1` and `7_t2` are channels of one.
        unmarked = tuple(photo for photo in chosen if pieces(_name_of(photo)) == core)
        paired.append(unmarked or chosen)
    return paired


def _best_claims(masks: list[Path], paired: list[Photos], folders: _Folders) -> list[Photos]:
    """A photo that masks of several folders claim stays with those whose folder is most alike."""
    claims = Counter(photo for photos in paired for photo in photos)
    if max(claims.values(), default=0) < 2:
        return paired
    best = Counter[Path]()
    for mask, photos in zip(masks, paired, strict=True):
        for photo in photos:
            best[photo] = max(best[photo], folders.likeness(mask, photo.parent))
    return [
        tuple(photo for photo in photos if folders.likeness(mask, photo.parent) == best[photo])
        for mask, photos in zip(masks, paired, strict=True)
    ]


def pair(masks: list[Path], photos: list[Path], names: Sequence[str] | None = None) -> list[Photos]:
    """Each mask's photo, or its files of channels.

    `names` are those of the masks' images, where the files' own names are not. Masks of one such
    name may share a photo.
    """
    if not photos:
        return [()] * len(masks)
    folders = _Folders(masks, photos)
    plain = [_normalised(name) for name in names or (bare(mask.name) for mask in masks)]
    index = _index(map(_name_of, photos), photos)
    paired = [
        folders.choose(mask, index.get(name) or index.get(MASK_SUFFIX.sub("", name), {}))
        for mask, name in zip(masks, plain, strict=True)
    ]
    # If most masks of a folder have a photo of their own name, the others just have no photo.
    # Guesses are made only in the other folders.
    balance = Counter[Path]()
    for mask, its_photos in zip(masks, paired, strict=True):
        balance[mask.parent] += 1 if its_photos else -1
    rows = [row for row, mask in enumerate(masks) if not paired[row] and balance[mask.parent] <= 0]
    # One name alone does not show which of its words are fixed.
    if len(rows) > 1 or (rows and len(masks) == len(photos) == 1):
        used = {photo for its_photos in paired for photo in its_photos}
        free = [photo for photo in photos if photo not in used]
        unpaired = [masks[row] for row in rows]
        unpaired_names = [plain[row] for row in rows]
        found = _by_cores(unpaired, unpaired_names, free, folders, repeats_count=False)
        if names is None and not all(found):
            # A name that recurs in many folders may be a frame's number, or a channel such as t1.
            # Try it as a channel too, and keep that result if it pairs more masks one to one.
            other = _by_cores(unpaired, unpaired_names, free, folders, repeats_count=True)
            other_count = sum(map(bool, other))
            is_one_to_one = len(set(other) - {()}) == other_count
            if is_one_to_one and other_count > sum(map(bool, found)):
                found = other
        for row, its_photos in zip(rows, found, strict=True):
            paired[row] = its_photos
    return paired if names else _best_claims(masks, paired, folders)
