"""XML as a tree, with no entity ever expanded."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from scanvar_runner.errors import UserError


def parse_xml(text: str) -> Element:
    """The root. Tags and attribute names are in lower case and without namespaces."""
    try:
        root = fromstring(text.strip())
    except DefusedXmlException as error:
        raise UserError(
            "It declares XML entities, which are never expanded. Remove them."
        ) from error
    except (ParseError, ValueError) as error:
        raise UserError(f"Its XML is cut short or damaged ({error}). Export it again.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
        element.attrib = {name.lower(): value for name, value in element.attrib.items()}
    return root
