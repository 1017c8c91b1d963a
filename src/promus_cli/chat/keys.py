"""What each key does."""

from functools import partial

from prompt_toolkit.filters import Condition, has_completions, has_focus
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from promus_cli.chat.screen import Key, Screen

KEYS = {
    "Enter": "Send. During a turn, the message waits.",
    "Alt+Enter": "A new line. So do Ctrl-J, and \\ before Enter.",
    "Esc, Ctrl-C": "Stop the turn.",
    "Shift+Tab": "Cycle chat, plan and accept-edits.",
    "Tab": "Complete a /command or an @file.",
    "↑ ↓ Ctrl-R": "Earlier messages.",
    "Alt+T": "Show or hide reasoning.",
    "Alt+P": "Pick the model.",
    "Alt+I": "Open the identity hub.",
    "Alt+V": "Attach the clipboard's picture.",
    "Ctrl-D": "Leave.",
}


def key_bindings(screen: Screen) -> KeyBindings:
    keys = KeyBindings()
    _bind_input(keys, screen)
    _bind_menu(keys, screen)
    return keys


def _bind_input(keys: KeyBindings, screen: Screen) -> None:
    editing, draft = has_focus(screen.input), screen.input
    bind = partial(keys.add, filter=editing)

    def tell(key: Key, _event: KeyPressEvent) -> None:
        screen.keys.put_nowait(key)

    bind("s-tab", filter=editing & ~has_completions)(partial(tell, "mode"))
    bind("escape", "t")(partial(tell, "reasoning"))
    bind("escape", "v")(partial(tell, "paste"))
    bind("c-d", filter=editing & Condition(lambda: not draft.text))(partial(tell, "leave"))
    bind("escape", "p")(lambda _event: screen.enter("/model"))
    bind("escape", "i")(lambda _event: screen.enter("/identity"))
    bind("c-z")(lambda event: event.app.suspend_to_background())

    @bind("escape", "enter")
    @bind("c-j")
    def _new_line(_event: KeyPressEvent) -> None:
        draft.insert_text("\n")

    @bind("enter")
    def _send(_event: KeyPressEvent) -> None:
        if draft.document.text_before_cursor.endswith("\\"):
            draft.delete_before_cursor()
            draft.insert_text("\n")
        elif draft.complete_state and draft.complete_state.current_completion and "@" in draft.text:
            draft.complete_state = None
        elif draft.text.strip():
            screen.enter(draft.text.strip())
            draft.reset(append_to_history=True)

    @bind("escape")
    def _escape(event: KeyPressEvent) -> None:
        if draft.complete_state:
            draft.cancel_completion()
        else:
            tell("stop", event)

    @bind("c-c")
    def _interrupt(event: KeyPressEvent) -> None:
        if screen.is_busy:
            tell("stop", event)
        elif draft.text:
            draft.reset(append_to_history=True)
        elif event.is_repeat:
            tell("leave", event)
        else:
            screen.hint = "Ctrl-C again, or Ctrl-D, leaves."


def _bind_menu(keys: KeyBindings, screen: Screen) -> None:
    bind = partial(keys.add, filter=Condition(lambda: screen.menu is not None))

    def move(step: int, _event: KeyPressEvent) -> None:
        assert screen.menu is not None
        screen.menu.move(step)

    bind("up")(partial(move, -1))
    bind("down")(partial(move, 1))

    @bind("enter")
    @bind("c-j")
    def _accept(_event: KeyPressEvent) -> None:
        assert screen.menu is not None
        screen.menu.accept()

    @bind("escape", eager=True)
    @bind("c-c")
    @bind("c-d")
    def _dismiss(_event: KeyPressEvent) -> None:
        assert screen.menu is not None
        screen.menu.dismiss()
