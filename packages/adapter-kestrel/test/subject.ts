/** Where Kestrel promises less than the contract, whichever server it is. */
export const guarantees = {
  delayPrecision: 1000,
  sendTokens: false,
  holdsEndOnClose: true,
  countsDueAsReady: false,
};
