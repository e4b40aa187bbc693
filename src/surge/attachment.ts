// Kubernetes holds a ReadWriteOnce volume to one node only by refusing to attach it to a second.
import type { Claim } from './storage.js';
import { volumeOf, type View } from './view.js';

/** Block storage, for when the CSIDriver is not at hand. */
const KNOWN_TO_ATTACH =
  /^kubernetes\.io\/(aws-ebs|gce-pd|azure-disk|cinder|vsphere-volume|rbd)$|^(ebs|pd|disk|cinder|dobs)\.csi\.|rbd\.csi\.ceph\.com$|^csi\.(vsphere|hetzner)\.|^driver\.longhorn\.io$/;

export function attachmentOf(view: View, claim: Claim): 'attached' | 'unattached' | 'untold' {
  const volume = volumeOf(view, claim);
  if (volume) {
    // Kubernetes attaches a CSI volume unless its CSIDriver says not to.
    return volume.isNeverAttached || view.drivers.named(volume.driver ?? '')?.attaches === false
      ? 'unattached'
      : 'attached';
  }
  const classes = [...view.classes.all()];
  const storageClass = classes.find(({ name, isDefault }) =>
    claim.className === undefined ? isDefault : name === claim.className,
  );
  for (const spare of claim.volumeName ? [] : view.volumes.all()) {
    const isOfClass = spare.isUnclaimed && spare.className === (storageClass?.name ?? claim.className ?? '');
    if (isOfClass && (spare.isNeverAttached || view.drivers.named(spare.driver ?? '')?.attaches === false))
      return 'untold';
  }
  // With nothing to go by, ReadWriteOnce is taken at its word.
  if (!storageClass) return 'attached';
  const driver = view.drivers.named(storageClass.provisioner);
  if (driver) return driver.attaches ? 'attached' : 'unattached';
  return KNOWN_TO_ATTACH.test(storageClass.provisioner) ? 'attached' : 'untold';
}
