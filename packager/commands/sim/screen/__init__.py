"""`sim --screen`: a page in the browser with the kit's screen and a bench for its sensors.

server.py    serves page/ on loopback, and a WebSocket
view.py      what the page is told
requests.py  what the page may ask for
"""
