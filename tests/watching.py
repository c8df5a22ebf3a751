"""What a running line has published so far."""


def blocks(client):
    found = []
    while client.wait(0):
        found += filter(None, [client.receive(0)])
    return found


def outcomes(client):
    return [item for block in blocks(client) for item in block.items()]


def hears(client, problem):
    """Whether the latest health names this problem or, with None, has none."""
    blocks(client)
    return bool(client.health) and (problem in str(client.health["problems"]) if problem else client.health["healthy"])
