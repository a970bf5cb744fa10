"""The floor: all that mitmdump needs to pass a reply on as it arrives."""


def responseheaders(flow):
    flow.response.stream = True
