import { dnsLabelFault, dnsSubdomainFault } from '#libs/manifests/names';
import { quote } from '#libs/service';
import type { RouterSettings } from '../settings/settings.js';
import { RouteError } from './route-error.js';

/** The host of an Ingress's rule that names none. It is no DNS name, so no Route can ask for it. */
export const ANY_HOST = '_any';

export const isInDomain = (host: string, domain: string): boolean => `.${host}`.endsWith(`.${domain}`);

/** Gives `.example.com` for `www.example.com`. */
export function parentOf(host: string): string {
  return host.replace(/^[^.]*/, '');
}

/** What a Route claims: its host or, for a wildcard, the host's domain. */
export function hostKeyOf(host: string, wildcard: boolean): string {
  return wildcard ? parentOf(host) : host;
}

/** Gives the rejection of a host that this router does not admit. */
export function hostFault(
  host: string,
  wildcard: boolean,
  settings: RouterSettings,
  ofIngress = false,
): RouteError | undefined {
  const refuse = (message: string): RouteError => new RouteError(message, 'RouteNotAdmitted');
  if (ofIngress && host === ANY_HOST) {
    const isLimited = settings.allowedDomains.length + settings.deniedDomains.length > 0;
    return isLimited ? refuse('This router serves only some domains, so a rule needs a host.') : undefined;
  }
  if (host === '') {
    const message =
      'The Route has no host. Set spec.host; or set spec.subdomain and give the router --domain; or give the router --host-template.';
    return new RouteError(message, 'NoHostValue');
  }
  if (dnsSubdomainFault(host) ?? host.split('.').some(dnsLabelFault)) {
    return new RouteError(`The host ${quote(host)} is not a DNS name.`, 'InvalidHost');
  }
  const isIn = (domain: string): boolean => isInDomain(host, domain);
  // A wildcard also serves its host's siblings, so the wildcard is allowed only if all the siblings are.
  const coversOnly = (domain: string): boolean => isIn(domain) && !(wildcard && host === domain);
  const covers = (domain: string): boolean =>
    isIn(domain) || (wildcard && parentOf(domain) === parentOf(host));
  if (settings.deniedDomains.some(covers))
    return refuse(`The host ${host} is in a domain that this router denies.`);
  if (settings.allowedDomains.length > 0 && !settings.allowedDomains.some(coversOnly)) {
    return refuse(`The host ${host} is in no domain that this router allows.`);
  }
  if (wildcard && !settings.allowWildcardRoutes) {
    return refuse('This router admits no wildcard Routes. Start it with --allow-wildcard-routes.');
  }
  if (wildcard && parentOf(host) === '') {
    return new RouteError(`The wildcard host ${host} needs a domain, as in www.example.com.`, 'InvalidHost');
  }
  return undefined;
}
