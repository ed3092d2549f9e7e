"""Seeded random documents that use all of XML's syntax, and mutations of them."""

import random

NAMES = ["a", "b", "c", "r", "rr", "long-element.name_17", "a-name-that-is-longer-than-24-bytes", "値", "é"]
WORDS = [
    "x",
    "12",
    " ",
    "\n",
    "\r\n",
    "\r",
    "\t",
    "é",
    "木",
    "🌲",
    ">",
    "]",
    "] ]>",
    "'",
    '"',
    "-",
    "word " * 15,
    "\u0085",
]
REFERENCES = [
    "&lt;",
    "&gt;",
    "&amp;",
    "&quot;",
    "&apos;",
    "&#10;",
    "&#xA;",
    "&#13;",
    "&#9;",
    "&#x1F332;",
    "&#233;",
    "&#0065;",
]
ASIDES = ["<!-- <r>0</r> - -->", "<?note <r>0</r> ?>", "<?p?>", "<!---->"]
DOCTYPE = """<!DOCTYPE d [
<!ENTITY plain "M&#252;ller &amp; sons"> <!-- ] > ' -->
<!ENTITY nested "[&plain;&#10;]">
<!ENTITY marked "<b k='1'>&plain;</b>">
<!ATTLIST a j CDATA "d&lt;" k NMTOKENS #IMPLIED>
]>"""
SPLINTERS = [
    b"<",
    b">",
    b"&",
    b";",
    b"/",
    b'"',
    b"'",
    b"=",
    b":",
    b" ",
    b"-",
    b"?",
    b"!",
    b"]]>",
    b"--",
    b"#",
    b"x",
    b"1",
]
SPLINTERS += [b"\x00", b"\x01", b"\x80", b"\xc3", b"\xed\xa0\x80", b"\xef\xbf\xbf", b"\xc0\x80", b"\xf4\x90\x80\x80"]


class Author:
    def __init__(self, seed, with_dtd=None):
        self.rng = random.Random(seed)
        self.with_dtd = self.rng.random() < 0.3 if with_dtd is None else with_dtd

    def text(self, forbidden=""):
        choices = WORDS + REFERENCES + (["&plain;", "&nested;"] if self.with_dtd else [])
        words = self.rng.choices([word for word in choices if word not in forbidden], k=self.rng.randint(0, 5))
        return "".join(words).replace("]]>", "]] >").removesuffix("]").removesuffix("]").removesuffix("]").rstrip("]")

    def attributes(self):
        rng, written = self.rng, ""
        for name in rng.sample(["k", "j", "p:m", "xml:lang", "xmlns:p", "xmlns"], rng.choice([0, 0, 1, 1, 2, 4])):
            quote = rng.choice('""\'')
            value = rng.choice(["urn:p", "urn:q"]) if name.startswith("xmlns") else rng.choice(["1", self.text(quote)])
            equals = rng.choice(["=", "=", " = "])
            written += f"{rng.choice([' ', ' ', chr(10) + '  '])}{name}{equals}{quote}{value}{quote}"
        return written + rng.choice(["", "", " "])

    def element(self, name, depth):
        rng = self.rng
        name = rng.choice(["", "", "", "p:"]) + name
        if rng.random() < 0.15:
            return f"<{name}{self.attributes()}/>"
        content = "".join(self.content(depth) for _ in range(rng.choice([0, 1, 1, 2, 3, 5])))
        return f"<{name}{self.attributes()}>{content}</{name}{rng.choice(['', '', ' '])}>"

    def content(self, depth):
        choice = self.rng.random()
        if choice < 0.5 and depth < 4:
            return self.element(self.rng.choice(NAMES + NAMES[:3] * 2), depth + 1)
        if choice < 0.56:
            return self.rng.choice(ASIDES)
        if choice < 0.62:
            return f"<![CDATA[</r><r>&{self.text()}{self.rng.choice(['', ']', ']]'])}]]>"
        return "&marked;" if choice < 0.65 and self.with_dtd else self.text()

    def between(self, depth=0):
        choice = self.rng.random()
        if choice < 0.15 and depth < 2:
            inside = "".join(self.between(depth + 1) for _ in range(self.rng.randint(0, 4)))
            return f"<g{self.attributes()}><t>{self.text()}</t>{inside}</g>"
        if choice < 0.3:
            return self.rng.choice([*ASIDES, "\n  ", "<![CDATA[<r>]]>", "<other><a/></other>"])
        return self.element("r", 0)

    def document(self):
        head = self.rng.choice(["", '<?xml version="1.0" encoding="UTF-8"?>\n', "\ufeff", "<!-- head -->"])
        body = "".join(self.between() for _ in range(self.rng.randint(1, 8)))
        tail = self.rng.choice(["", "\n", "<!-- tail -->"])
        return f'{head}{DOCTYPE if self.with_dtd else ""}<d xmlns:p="urn:p">{body}<r/></d>{tail}'.encode()

    def mutated(self, document):
        data = bytearray(document)
        for _ in range(self.rng.choice([1, 1, 2])):
            at, choice = self.rng.randrange(len(data)), self.rng.random()
            data[at : at + (choice > 0.4) * self.rng.choice([1, 1, 3])] = self.rng.choice(SPLINTERS) * (choice < 0.7)
        return bytes(data)
