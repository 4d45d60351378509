// Shows one of the board's journals in a box that keeps to its end, and to a steady size.

const MOST_ITEMS = 500;
const NEAR_THE_END_PX = 30;

export function follow(box, draw) {
  return ({ items, fresh }) => {
    const wasAtEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_THE_END_PX;
    if (fresh) box.replaceChildren();
    box.append(...items.map(draw));
    while (box.childElementCount > MOST_ITEMS) box.firstChild.remove();
    if (wasAtEnd || fresh) box.scrollTop = box.scrollHeight;
  };
}
