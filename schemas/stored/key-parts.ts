/** What a rotation can replace, as people name it. It stands apart so that the command's help need not load a schema. */
export const KEY_PARTS = ['ca', 'etcd-ca', 'front-proxy-ca', 'service-account', 'encryption'] as const;
