// Finds the browser's wallets, and passes the SDK's requests to the chosen one.

const providers = new Map();
const NAMELESS = "Browser wallet";

export function offerWallets(place, form, say) {
  function offer(name, provider) {
    if (name !== NAMELESS) providers.delete(NAMELESS); // it is one of those that announce themselves
    providers.set(name, provider);
    place.replaceChildren(...[...providers.keys()].map(button));
  }

  function button(name) {
    const element = document.createElement("button");
    element.className = "primary";
    element.textContent = `Connect ${name}`;
    element.onclick = async () => {
      try {
        const [account] = await providers.get(name).request({ method: "eth_requestAccounts", params: [] });
        if (!account) return say("The wallet shared no account. Unlock it, and try again.");
        sessionStorage.wallet = name;
        form.elements.owner.value = account;
        form.requestSubmit();
      } catch (error) {
        say(`The wallet did not connect: ${error?.message ?? error}`);
      }
    };
    return element;
  }

  const offerNameless = () => window.ethereum && !providers.size && offer(NAMELESS, window.ethereum);
  addEventListener("eip6963:announceProvider", ({ detail }) => offer(detail.info.name, detail.provider));
  addEventListener("ethereum#initialized", offerNameless);
  dispatchEvent(new Event("eip6963:requestProvider"));
  offerNameless();
}

// Null if no wallet is connected.
export async function openRelay(say) {
  const provider = providers.get(sessionStorage.wallet);
  if (!provider) return null;
  const name = crypto.randomUUID();
  const socket = new WebSocket(`ws://${location.host}${location.pathname}wallet/${name}`);
  socket.onmessage = async ({ data }) => {
    const { purpose, method, params } = JSON.parse(data);
    say(`${purpose}: answer in your wallet.`);
    let answer;
    try {
      answer = { result: await provider.request({ method, params }) };
    } catch (error) {
      answer = { error: String(error?.message ?? error), code: error?.code };
    }
    say("Unlocking…");
    socket.send(JSON.stringify(answer));
  };
  await new Promise((resolve, reject) => Object.assign(socket, { onopen: resolve, onerror: reject }));
  return { name, close: () => socket.close() };
}
