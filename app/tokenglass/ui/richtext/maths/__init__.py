"""Mathematics in a reply: finding its formulas, and typesetting them into pictures. Nothing here needs Qt."""
